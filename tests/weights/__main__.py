"""Fits recorder/redaction/weights.tsv, by logistic regression: `make weights`.

It reads the samples in tests/support/ and the installed files, so run `make interop` first.
With MIRRORS, as for `tests.benchmarks.loops`, it also reads real tools' answers.
"""

from collections import defaultdict

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from recorder.redaction.evidence import LEAST, WEIGHTS, Look
from tests.support.secret_samples import NOUNS, WORDS
from tests.weights.examples import examples

MIN_SOURCES = 4
LEAK_COST = {Look.HEX: 2.5, Look.GENERATED: 2.5, Look.CHOSEN: 2, Look.VALUE: 4}
"""How many needless placeholders one leak is worth."""
SHARED, OWN = "shared", 0.6
"""Words with no name share a weight for each clue. Each look adds its own, which counts less."""


def scales(clue, look):
    scale = 0.7 if clue.startswith(("word ", "call ")) else 1  # a family of words says more
    if look is Look.VALUE:
        return {f"{look.name} {clue}": scale}
    return {f"{SHARED} {clue}": scale, f"{look.name} {clue}": scale * OWN}


def fit(found):
    sources = defaultdict(set)
    for each in found:
        for clue in each.spelling | each.surroundings:
            sources[clue].add(each.source)
    common = {clue for clue in sources if len(sources[clue]) >= MIN_SOURCES and clue.isprintable()}
    # People choose other words than the samples' few, so those must not give a password away.
    common -= {f"spells {word.lower()}" for word in NOUNS + WORDS}
    columns = DictVectorizer()
    table = columns.fit_transform(
        {
            column: scale
            for clue in (each.spelling | each.surroundings) & common
            for column, scale in scales(clue, each.look).items()
        }
        for each in found
    )
    table.indices, table.indptr = table.indices.astype(np.int32), table.indptr.astype(np.int32)
    answers = [each.is_secret for each in found]
    costs = [each.weight * (LEAK_COST[each.look] if each.is_secret else 1) for each in found]

    def regress(table, **penalty):
        model = LogisticRegression(
            solver="liblinear", fit_intercept=False, random_state=0, **penalty
        )
        return model.fit(table, answers, sample_weight=costs).coef_[0]

    # A lasso chooses the clues, and a ridge then weighs them.
    (chosen,) = regress(table, l1_ratio=1, C=2, tol=0.003).nonzero()
    names = columns.get_feature_names_out()[chosen]
    fitted = dict(zip(names, regress(table[:, chosen], l1_ratio=0, C=1), strict=True))

    def weight(clue, look):
        return round(10 * sum(fitted.get(name, 0) * x for name, x in scales(clue, look).items()))

    rows = {clue: {look: weight(clue, look) for look in Look} for clue in sorted(common)}
    return {clue: row for clue, row in rows.items() if any(row.values())}


def least_for_spelling(found, weights, look):
    secrets = (each for each in found if each.is_secret and each.look is look)
    sums = [sum(weights[c][look] for c in each.spelling if c in weights) for each in secrets]
    return int(np.percentile(sums, 0.1))


def main():
    found = list(examples())
    weights = fit(found)
    weights[LEAST] = {look: least_for_spelling(found, weights, look) for look in Look}
    rows = [["clue", *(look.name.lower() for look in Look)]]
    rows += ([clue, *map(str, row.values())] for clue, row in weights.items())
    WEIGHTS.write_text("".join("\t".join(row) + "\n" for row in rows), "ascii", newline="\n")
    print(f"{len(weights)} clues, from {len(found):,} examples")


if __name__ == "__main__":
    main()
