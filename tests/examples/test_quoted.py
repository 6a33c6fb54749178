from pathlib import Path

HERE = Path(__file__).parent


def test_the_manual_quotes_the_example_as_it_runs():
    manual = (HERE.parents[1] / "docs" / "testing.md").read_text(encoding="utf-8")

    assert (HERE / "test_weather.py").read_text(encoding="utf-8") in manual
