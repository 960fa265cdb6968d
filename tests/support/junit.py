"""Reading junit.xml as a CI system would."""

from xml.etree import ElementTree


def marks(xml):
    """For each case, by its first word: the tag that says how it went, or None for a pass."""
    cases = ElementTree.fromstring(xml).iter("testcase")
    tags = ("failure", "error", "skipped")
    return {case.get("name").split()[0]: next((part.tag for part in case if part.tag in tags), None) for case in cases}
