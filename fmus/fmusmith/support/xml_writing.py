"""Writes XML that stays well-formed whatever text goes into it."""

import re
import xml.etree.ElementTree as ET
from typing import Any

NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def add(parent: ET.Element, tag: str, /, **attributes: Any) -> ET.Element:
    """Attributes that are None are left out."""
    spelt = {name: str(value).lower() if isinstance(value, bool) else value for name, value in attributes.items()}
    return ET.SubElement(parent, tag, {n: NOT_XML.sub("\ufffd", str(v)) for n, v in spelt.items() if v is not None})


def serialized(root: ET.Element) -> bytes:
    ET.indent(root)
    return bytes(ET.tostring(root, encoding="UTF-8", xml_declaration=True)) + b"\n"
