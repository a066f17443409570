"""The formats that a set is written in. Each writer holds one photo's labels at a time."""

from synground.labelling.formats import coco, label_studio, voc, yolo
from synground.labelling.formats.base import Format

FORMATS = {
    "coco": Format(coco.write, "images", (coco.FILE,)),
    "yolo": Format(yolo.write, "images", ("labels", "data.yaml")),
    "voc": Format(voc.write, "JPEGImages", ("Annotations", "ImageSets"), only_jpeg=True),
    "label-studio": Format(label_studio.write, "images", label_studio.FILES),
}
