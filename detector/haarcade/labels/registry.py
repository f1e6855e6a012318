"""Every label format. To add one, write its module and list it here."""

from haarcade.labels import coco, jsonl, opencv_info, table, voc, xmp, yolo

FORMATS = {
    "csv": table.FORMAT,
    "jsonl": jsonl.FORMAT,
    "coco": coco.FORMAT,
    "yolo": yolo.FORMAT,
    "voc": voc.FORMAT,
    "xmp": xmp.FORMAT,
    "info": opencv_info.FORMAT,
}
WRITTEN_FORMATS = {name: format for name, format in FORMATS.items() if format.is_written}
