"""Files that are not delimited text: each is refused by name, and none is read."""

import re
from pathlib import Path

from fastnn._tables.errors import TableError

_EXPORT = "export its table as CSV"
# How a file starts: what it is, and the function that loads it or else what to do.
_FORMATS = {
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"PK\x03\x04.*(xl/|\[Content_Types|opendocument)|\xd0\xcf\x11\xe0": (
        "a workbook or an Office document",
        "pandas.read_excel",
    ),
    rb"PK\x03\x04.*\.npy|\x93NUMPY": ("a NumPy file", "numpy.load"),
    rb"PK\x03\x04|\x1f\x8b|BZh\d1AY&|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[\0 ][ 0]": (
        "an archive or a compressed file",
        "unpack it (a single table is read from a name ending in .gz, .bz2, .xz or .zip)",
    ),
    rb"PAR1\x15": ("a Parquet file", "pandas.read_parquet"),
    rb"ARROW1\0": ("an Arrow (Feather) file", "pandas.read_feather"),
    rb"\x89HDF": ("an HDF5 file", "h5py.File"),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", "scipy.io.loadmat"),
    rb"SQLite format 3": ("an SQLite database", "pandas.read_sql"),
    rb"\$FL[23]@": ("an SPSS file", "pandas.read_spss"),
    rb"<stata_dta>": ("a Stata file", "pandas.read_stata"),
    rb"\x80[\x02-\x05]": ("a pickle", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", _EXPORT),
    rb"%%MatrixMarket": ("a Matrix Market file", "scipy.io.mmread"),
    rb"(\s|%[^\n]*\n)*+@(?i:relation|attribute)\s": ("an ARFF file", "scipy.io.arff.loadarff"),
    rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*[-\d"][^\]\n]*[,\n])': ("JSON", "pandas.read_json"),
    rb"\s*<(\?xml|(?i:!doctype|html|table[\s>]))": ("HTML or XML", "pandas.read_html or read_xml"),
    rb"\{\\rtf": ("rich text (RTF)", "save it as plain text"),
}
_PAIR = rb"[ \t]+(?:qid|\d+):[-+\d.eE]+"
_LIBSVM_LINE = re.compile(rb"[-+\d.,eE]*(?:" + _PAIR + rb")*\s*(?:#.*)?")
_TIME_OF_DAY = re.compile(rb"\s+[012]?\d:[0-5]\d")


def refuse_other_format(path: Path, start: bytes) -> None:
    start = start.removeprefix(b"\xef\xbb\xbf")
    found = next((form for sign, form in _FORMATS.items() if re.match(sign, start, re.S)), None)
    if found is None and _is_libsvm(start):
        found = ("in the libsvm format", "sklearn.datasets.load_svmlight_file")
    if found is not None:
        what, fix = found
        if "." in fix.split()[0]:
            fix = f"load it with {fix}, and pass the result or save it as CSV"
        raise TableError(f"{path} is {what}, not a table of delimited text", fix)


def _is_libsvm(start: bytes) -> bool:
    # The last value may have been cut short.
    lines = re.sub(rb"[ \t]\S*\Z", b"", start).splitlines()
    if not all(map(_LIBSVM_LINE.fullmatch, lines)):
        return False
    return not all(map(_TIME_OF_DAY.fullmatch, re.findall(_PAIR, re.sub(rb"#.*", b"", start))))
