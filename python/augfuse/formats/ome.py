"""Which pages of an OME-TIFF are the channels of its first picture."""

from xml.etree import ElementTree


def channel_pages(description: str, most: int) -> list[int] | None:
    """None if some lie in other files, which are never opened."""
    root = ElementTree.fromstring(description)
    pixels = root.find("{*}Image/{*}Pixels")
    if pixels is None:
        return None
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT"}
    if not 1 < sizes["C"] <= most:
        return None
    strides, stride = {}, 1
    for axis in pixels.get("DimensionOrder", "XYCZT")[2:]:
        strides[axis], stride = stride, stride * sizes[axis]

    # Each entry says on which page a run of planes starts. Without any, they lie in order.
    pages, entries = {}, pixels.findall("{*}TiffData") or [ElementTree.Element("TiffData")]
    own_id = root.get("UUID") or entries[0].findtext("{*}UUID")
    for entry in entries:
        if entry.findtext("{*}UUID") not in (None, own_id):
            continue
        first = sum(int(entry.get(f"First{axis}", 0)) * strides[axis] for axis in strides)
        count = int(entry.get("PlaneCount", 1 if "IFD" in entry.attrib else stride))
        for channel in range(sizes["C"]):
            if 0 <= (later := channel * strides["C"] - first) < count:
                pages[channel] = int(entry.get("IFD", 0)) + later
    return [pages[channel] for channel in sorted(pages)] if len(pages) == sizes["C"] else None
