"""Decoding a DICOM series."""

from ..lazy_itk import import_itk
from ..scan import LPS_TO_RAS, Scan
from .series import DicomSeries


def read_dicom(series: DicomSeries) -> Scan:
    affine = series.affine_lps()
    itk = import_itk()
    reader = itk.ImageSeriesReader[itk.Image[itk.F, 3]].New(ImageIO=itk.GDCMImageIO.New())
    reader.SetFileNames([str(file) for file in series.files])
    reader.MetaDataDictionaryArrayUpdateOff()
    reader.Update()
    return Scan(itk.array_from_image(reader.GetOutput()).T[None], LPS_TO_RAS @ affine)
