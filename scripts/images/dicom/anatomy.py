"""The region of the body that a header names."""

import re

from pydicom import Dataset

from .elements import first_item, text

# Parts that lie in one region only. The spine, the aorta, the hip or "chest and abdomen" name none.
_PARTS = {
    "head": "HEAD BRAIN SKULL CEREBELLUM CIRCLEOFWILLIS EYE ORBIT RETINA FACE JAW MAXILLA MANDIBLE EAR IAC NOSE "
    "PITUITARY SELLA SCALP TMJ",
    "neck": "NECK CSPINE CERVICALSPINE LARYNX THYROID",
    "chest": "CHEST THORAX LUNG HEART CORONARYARTERY BREAST MEDIASTINUM STERNUM",
    "abdomen": "ABDOMEN LIVER KIDNEY PANCREAS SPLEEN ADRENAL GALLBLADDER STOMACH",
    "pelvis": "PELVIS PROSTATE BLADDER RECTUM UTERUS CERVIX OVARY VAGINA",
    "limb": "EXTREMITY ARM UPPERARM FOREARM ELBOW WRIST HAND FINGER THUMB LEG LOWERLEG KNEE CALF ANKLE FOOT TOE",
}
_REGION_OF_PART = {part: region for region, parts in _PARTS.items() for part in parts.split()}


def body_region(fields: Dataset) -> str:
    """A task's body region; empty if the header names none, a vague one, or two."""
    names = text(fields, "BodyPartExamined"), text(first_item(fields, "AnatomicRegionSequence"), "CodeMeaning")
    regions = {_REGION_OF_PART.get(re.sub("[^A-Z]", "", name.upper()), "") for name in names if name}
    return regions.pop() if len(regions) == 1 else ""
