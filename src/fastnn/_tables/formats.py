"""Files that are not delimited text: each is refused by name, and none is read."""

import re
from pathlib import Path

from fastnn._tables.errors import TableError

_EXPORT = "export its table as CSV"
# How a file starts: what it is, and the function that loads it or else what to do.
_FORMATS = {
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"PK\x03\x04.*(xl/|\[Content_T|opendoc)|\xd0\xcf\x11": ("a workbook", "pandas.read_excel"),
    rb"PK\x03\x04.*\.npy|\x93NUMPY": ("a NumPy file", "numpy.load"),
    rb"PAR1\x15": ("a Parquet file", "pandas.read_parquet"),
    rb"ARROW1\0": ("an Arrow (Feather) file", "pandas.read_feather"),
    rb"\x89HDF": ("an HDF5 file", "h5py.File"),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", "scipy.io.loadmat"),
    rb"SQLite format 3": ("an SQLite database", "pandas.read_sql"),
    rb"\x80[\x02-\x05]": ("a pickle", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", _EXPORT),
    rb"%%MatrixMarket": ("a Matrix Market file", "scipy.io.mmread"),
    rb"(\s|%[^\n]*\n)*+@(?i:relation|attribute)\s": ("an ARFF file", "scipy.io.arff.loadarff"),
    rb'\s*(\[\s*)?(\{\s*"[^"\n]*"\s*:|\[\s*[-\d"][^\]\n]*[,\n])': ("JSON", "pandas.read_json"),
    rb"\s*<(\?xml|(?i:!doctype|html|table[\s>]))": ("HTML or XML", "pandas.read_html or read_xml"),
    rb"\{\\rtf": ("rich text (RTF)", "save it as plain text"),
    # Lines of index:value pairs, the last perhaps cut short, that are not all times of day.
    rb"(?=(?:#[^\n]*+|[^#])*?\s(?![012]?\d:[0-5]\d\b(?!\.))\d+:\S+\s)"
    rb"(?:[-+\d.,eE]*+(?:[ \t]+(?:qid|\d+):[-+\d.eE]+)*+[ \t\r]*+(?:#[^\n]*+)?(?:\n|\S*\Z))*+\Z": (
        "in the libsvm format",
        "sklearn.datasets.load_svmlight_file",
    ),
}


def refuse_other_format(path: Path, start: bytes) -> None:
    for sign, (what, fix) in _FORMATS.items():
        if re.match(sign, start.removeprefix(b"\xef\xbb\xbf"), re.DOTALL):
            fix = f"load it with {fix}" if "." in fix.split()[0] else fix
            raise TableError(f"{path} is {what}, not a table of delimited text", fix)
