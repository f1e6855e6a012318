"""XMP's RDF. It is edited as a DOM, which keeps prefixes and all that is not understood."""

from typing import Any, cast
from xml.dom.minidom import Element, Text
from xml.parsers.expat import ExpatError

from haarcade.labels.problems import DatasetError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_XMLNS = "http://www.w3.org/2000/xmlns/"


def parse(content: bytes | str, source: object) -> Element:
    """Return the rdf:RDF element."""
    from defusedxml.minidom import parseString  # It is slow to import, and few runs need it.

    try:
        # Cameras pad the packet with zeros.
        document = parseString(
            cast(str, content.rstrip(b"\0") if isinstance(content, bytes) else content)
        )
        roots = document.getElementsByTagNameNS(RDF, "RDF")
    except (ExpatError, ValueError, LookupError, RecursionError) as error:
        raise DatasetError(f"{source}: damaged XMP: {error}") from None
    if not roots:
        raise DatasetError(f"{source}: damaged XMP: it has no rdf:RDF")
    return roots[0]


def serialise(root: Element) -> bytes:
    return _document(root).toxml("utf-8") + b"\n"  # type: ignore[no-any-return]


def value(structure: Element, namespace: str, name: str) -> str | None:
    """Return a field, which may be written as an attribute or as an element, at any depth."""
    for element in [structure, *structure.getElementsByTagName("*")]:
        if element.hasAttributeNS(namespace, name):
            return element.getAttributeNS(namespace, name)
        if _name(element) == (namespace, name):
            return _text(element)
    return None


def set_value(structure: Element, namespace: str, qualified_name: str, text: str) -> None:
    fields, (prefix, name) = _fields(structure), qualified_name.split(":")
    if fields.hasAttributeNS(namespace, name):
        fields.removeAttributeNS(namespace, name)
    for child in _children(fields):
        if _name(child) == (namespace, name):
            remove(child)
    element = _document(fields).createElementNS(namespace, qualified_name)
    element.setAttributeNS(_XMLNS, f"xmlns:{prefix}", namespace)
    element.appendChild(_document(fields).createTextNode(text))
    fields.appendChild(element)


def items(array: Element) -> list[Element]:
    return [item for container in _children(array) for item in _children(container)]


def remove(element: Element) -> None:
    cast(Element, element.parentNode).removeChild(element)


def merge(root: Element, other: Element) -> None:
    """Move into `root` what only `other` holds. Lists are joined; of two values, root's stays."""
    own = _children(root)
    for description in _children(other):
        _merge_fields(own, description)
        if own:  # All descriptions must be about one thing.
            description.setAttributeNS(
                RDF, f"{description.prefix}:about", own[0].getAttributeNS(RDF, "about")
            )
        if _children(description) or _attributes(description):
            _move(description, root)


def _merge_fields(own: list[Element], other: Element) -> None:
    """Take from `other` the fields that one of `own` has, and add their lists' items to it."""
    elements = {_name(child): child for holder in own for child in _children(holder)}
    names = elements.keys() | {name for holder in own for name in _attributes(holder)}
    for name in names.intersection(_attributes(other)):
        other.removeAttributeNS(*name)
    for child in _children(other):
        if _name(child) in elements:
            _merge_property(elements[_name(child)], child)
        if _name(child) in names:
            remove(child)


def _merge_property(own: Element, other: Element) -> None:
    bag = next((child for child in _children(own) if _name(child) == (RDF, "Bag")), None)
    if bag:
        known = set(map(_content, _children(bag)))
        for item in items(other):
            if _content(item) not in known:
                _move(item, bag)
    elif _is_structure(own) and _is_structure(other):
        _merge_fields([_fields(own)], _fields(other))
        for child in _children(_fields(other)):
            _move(child, _fields(own))


def _move(element: Element, parent: Element) -> None:
    wanted, present = _declarations(element), _declarations(parent)
    copy = _document(parent).importNode(element, True)
    for name, namespace in wanted.items():
        if present.get(name) != namespace:
            copy.setAttributeNS(_XMLNS, name, namespace)
    parent.appendChild(copy)


def _declarations(node: Any) -> dict[str, str]:
    """Return the namespace declarations that are in force at an element."""
    if not isinstance(node, Element):
        return {}
    own = {name: text for name, text in node.attributes.items() if name.startswith("xmlns")}
    return _declarations(node.parentNode) | own


def _is_structure(element: Element) -> bool:
    return element.getAttributeNS(RDF, "parseType") == "Resource" or _fields(element) is not element


def _fields(structure: Element) -> Element:
    """A structure holds its fields itself, or in an rdf:Description."""
    inner = (child for child in _children(structure) if _name(child) == (RDF, "Description"))
    return next(inner, structure)


def _content(item: Element) -> frozenset[tuple[object, str]]:
    """Return what an item says, however it is written."""
    elements = [item, *item.getElementsByTagName("*")]
    texts = [(_name(element), _text(element)) for element in elements if _text(element)]
    return frozenset(texts).union(*(_attributes(element).items() for element in elements))


def _attributes(element: Element) -> dict[tuple[str, str], str]:
    pairs: Any = element.attributes.itemsNS()
    return {name: text for name, text in pairs if name[0] not in (RDF, _XMLNS)}


def _children(element: Element) -> list[Element]:
    return [child for child in element.childNodes if isinstance(child, Element)]


def _name(element: Element) -> tuple[str, str]:
    return element.namespaceURI or "", element.localName or ""


def _text(element: Element) -> str:
    return "".join(child.data for child in element.childNodes if isinstance(child, Text)).strip()


def _document(element: Element) -> Any:
    return element.ownerDocument
