"""Every label format. To add one, write its module and list it here."""

from haarcade.labels import (
    coco,
    cvat,
    fddb,
    imglab,
    jsonl,
    label_studio,
    labelme,
    opencv_info,
    table,
    voc,
    xmp,
    yolo,
)

FORMATS = {
    "csv": table.FORMAT,
    "jsonl": jsonl.FORMAT,
    "coco": coco.FORMAT,
    "fddb": fddb.FORMAT,  # Before YOLO, whose rows its own can pass for.
    "yolo": yolo.FORMAT,
    "voc": voc.FORMAT,
    "xmp": xmp.FORMAT,
    "labelme": labelme.FORMAT,
    "cvat": cvat.FORMAT,
    "label-studio": label_studio.FORMAT,
    "imglab": imglab.FORMAT,
    "info": opencv_info.FORMAT,
}
WRITTEN_FORMATS = {name: format for name, format in FORMATS.items() if format.is_written}
