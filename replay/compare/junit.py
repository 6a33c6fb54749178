"""A report as JUnit XML, which the CI of any language can show."""

from xml.etree import ElementTree

from recorder.terminal import printable
from replay.compare.checks import Check, Report


def as_junit(report: Report, name: str) -> bytes:
    checks, name = report.checks, printable(name)
    if report.is_empty:
        checks = [*checks, Check("any-call", "any-call", "failed", reason="No call was checked.")]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(checks)))
    suite.set("failures", str(sum(not check.ok for check in checks)))
    suite.set("skipped", str(sum(check.status == "skipped" for check in checks)))
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=check.name)
        if not check.ok:
            message = str(check).partition("\n")[0]
            failure = ElementTree.SubElement(case, "failure", type=check.status, message=message)
            failure.text = str(check)
        elif check.status == "skipped":
            ElementTree.SubElement(case, "skipped", message=check.reason)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
