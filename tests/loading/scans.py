"""DICOM files around a compressed frame."""

import io

import pydicom

from loading.data import dicom


def compressed_dicom(pixels, syntax, frame, photometric=None, bits=None, **elements):
    """`frame` stands for `pixels`. `syntax` is its name in pydicom, or its number."""
    usual = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    file = pydicom.dcmread(io.BytesIO(dicom(pixels, usual, bits, **elements)))
    file.PhotometricInterpretation = photometric or usual
    file.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
    file["PixelData"].VR, file["PixelData"].is_undefined_length = "OB", True
    file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax, syntax)
    pydicom.dcmwrite(
        saved := io.BytesIO(), file, implicit_vr=False, little_endian=True, force_encoding=True
    )
    return saved.getvalue()
