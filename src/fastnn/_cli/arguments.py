"""The command's flags."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NoReturn

import fastnn
from fastnn._cli.demo import demo
from fastnn._cli.fit import fit
from fastnn._cli.output import UsageError
from fastnn._cli.predict import predict
from fastnn._cli.run import prepare
from fastnn._cli.similar import similar
from fastnn._cli.validate import validate
from fastnn._contract.metric import METRIC_NAMES
from fastnn._learn.auto.options import METRICS
from fastnn._learn.loops import KERNELS
from fastnn._learn.scoring import SCORINGS
from fastnn._learn.voting import WEIGHTS


class _Given(argparse.Action):
    """Stores a value, and notes in `given` that it is the user's rather than the default."""

    def __call__(self, _: Any, options: Any, value: Any, flag: str | None = None) -> None:
        setattr(options, self.dest, value)
        options.given = options.given | {self.dest}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def parser() -> argparse.ArgumentParser:
    main = _Parser(prog="fastnn", description="Exact nearest neighbours, fast.")
    main.add_argument("--version", action="version", version=f"fastnn {fastnn.__version__}")
    commands = main.add_subparsers(
        required=True, metavar="{validate,fit,predict,similar,run,demo,info}"
    )

    def command(name: str, run: Callable[[argparse.Namespace], None], text: str) -> Any:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(run=run, given=frozenset())
        return sub

    data_help = "a data file, or wdbc, landsat, abalone or gaussians"
    sub = command("validate", validate, "cross-validate on a data file, and find the best k")
    sub.add_argument("data", metavar="DATA", help=data_help)
    text = "test the model of `fastnn fit`, tuned afresh in each fold"
    sub.add_argument("--auto", action="store_true", help=text)
    _add_model(sub)
    sub.add_argument("--plot", metavar="FILE", help="draw the score against k (default -k: 1-25)")
    _add_reading(sub.add_argument_group("reading DATA"), "")

    sub = command("fit", fit, "tune a model on a data file, and save it")
    sub.add_argument("data", metavar="DATA", help=data_help)
    add = sub.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the file to write")
    add("--plot", metavar="FILE", help="draw the importance of each column")
    add("-k", type=_ks, help="neighbours to choose among, such as 5 or 1-25 (default: tuned)")
    for flag, names in {"--metric": METRICS[:4], "--weights": KERNELS}.items():
        text = f"{', '.join(names)} (default: tuned)"
        add(flag, action=_Given, choices=names, metavar="NAME", help=text)
    _add_task(sub, "the Brier score")
    sub.set_defaults(degrees=False)
    _add_reading(sub.add_argument_group("reading DATA"), "")

    sub = command("predict", predict, "label the rows of TEST by their neighbours in TRAIN")
    sub.usage = "%(prog)s TRAIN TEST [flags]\n       %(prog)s --model MODEL TEST [flags]"
    sub.add_argument("data", metavar="TRAIN", help=data_help)
    # With nargs="?", a flag between the two names would leave the second one unread.
    text = "a file with the same columns; labels optional"
    sub.add_argument("test", metavar="TEST", help=text).required = False
    sub.add_argument("--model", metavar="MODEL", help="from `fastnn fit`, in place of TRAIN")
    text = "with --model: list each row's neighbours, and their shares of the vote"
    sub.add_argument("--explain", action="store_true", help=text)
    text = "with --model, for numbers: add a range with this coverage, such as 0.9"
    sub.add_argument("--interval", type=_share, metavar="P", help=text)
    sub.add_argument("-o", "--output", metavar="FILE", help="write here (default: standard output)")
    sub.add_argument("--proba", action="store_true", help="add each class's share of the vote")
    sub.add_argument("--id", type=_column, metavar="C", help="copy this column of TEST, as text")
    _add_model(sub)
    _add_reading(sub.add_argument_group("reading TRAIN"), "")
    group = sub.add_argument_group(
        "reading TEST", "--separator, --decimal, --encoding and --drop-incomplete carry over."
    )
    _add_reading(group, "test-")

    sub = command("similar", similar, "list the text files closest to a phrase or a file")
    sub.add_argument("folder", metavar="FOLDER", help="searched with its subfolders")
    sub.add_argument("query", metavar="QUERY", help="a phrase in quotes, or a file")
    sub.add_argument("-k", type=_at_least(1), default=10, help="the most to list (default: 10)")
    sub.add_argument("--encoding", default="utf-8-sig", metavar="NAME", help="default: UTF-8")
    sub.add_argument("--json", action="store_true", help="print the result as JSON")

    sub = command("run", prepare, "run a Python script with fastnn's search inside scikit-learn")
    sub.add_argument("--verbose", action="store_true", help="say which calls fastnn takes")
    sub.add_argument("script", metavar="SCRIPT", help="a Python file")
    rest = sub.add_argument("rest", metavar="ARGS", nargs=argparse.REMAINDER, help="its arguments")
    rest.required = False

    sub = command("demo", demo, "show accuracy and speed on built-in data")
    sub.add_argument("--plot", metavar="FOLDER", help="also draw three pictures into this folder")

    command("info", lambda _: fastnn.show_config(), "show the version, backends and threads")
    return main


def _add_model(sub: argparse.ArgumentParser) -> None:
    add = sub.add_argument
    add("-k", type=_ks, help="neighbours: 1 (the default), or several to compare: 1-25 or 1,3,5")
    add("--folds", type=_at_least(2), action=_Given, default=5, metavar="N", help="default: 5")
    add("--scale", action="store_true", help="standardise the features")
    text = f"{', '.join(METRIC_NAMES)} (default: euclidean); nan_euclidean allows missing values"
    add(
        "--metric",
        action=_Given,
        choices=METRIC_NAMES,
        default="euclidean",
        metavar="NAME",
        help=text,
    )
    add("--degrees", action="store_true", help="for haversine: places are in degrees, not radians")
    text = "of neighbours (default: uniform)"
    add("--weights", action=_Given, choices=WEIGHTS, default="uniform", help=text)
    _add_task(sub, "accuracy")


def _add_task(sub: argparse.ArgumentParser, default_score: str) -> None:
    add = sub.add_argument
    text = "of the shuffle (default: 0)"
    add("--seed", type=_at_least(0), action=_Given, default=0, metavar="N", help=text)
    add("--group", type=_column, metavar="C", help="rows alike in this column share a fold")
    text = f"{', '.join(SCORINGS)} (default: {default_score}, or neg_mean_squared_error)"
    add("--scoring", choices=SCORINGS, metavar="NAME", help=text)
    text = "balanced, or weights for the classes' votes, such as yes=5,no=1"
    add("--class-weight", type=_class_weight, metavar="W", help=text)
    add("--regress", action="store_true", help="predict numbers rather than classes")
    add("--json", action="store_true", help="give the result as JSON")


def _add_reading(group: Any, prefix: str) -> None:
    """A flag for each option of `read_table`. All default to None, so that their use shows."""

    def add(name: str, text: str, **settings: Any) -> None:
        group.add_argument(f"--{prefix}{name}", default=None, help=text, **settings)

    def add_pair(name: str, yes: str, no: str) -> None:
        add(name, yes, action="store_true")
        dest = f"{prefix}{name}".replace("-", "_")
        group.add_argument(
            f"--{prefix}no-{name}", dest=dest, action="store_false", default=None, help=no
        )

    if prefix:
        add_pair("labels", "TEST has labels (default: told from its columns)", "TEST has none")
    else:
        text = "the labels' column: a name, or a position from 0 (default: the last)"
        add("label", text, type=_column, metavar="C")
        text = "columns of categories that look like numbers, such as postal codes"
        add("categorical", text, type=_column, nargs="+", action="extend", metavar="C")
        add("drop-incomplete", "leave out rows with missing values", action="store_true")
    text = "columns to leave out, with spaces between them; put it after the file names"
    add("drop", text, type=_column, nargs="+", action="extend", metavar="C")
    add_pair("header", "the first line has names (default: told from it)", "it is data")
    text = "a character, tab or space (default: told from the first lines)"
    add("separator", text, type=_separator, metavar="S")
    add("decimal", "the decimal mark (default: .)", choices=(".", ","), metavar="MARK")
    add("encoding", "such as cp1252 or utf-16 (default: UTF-8)", metavar="NAME")
    add("skip-rows", "lines above the table", type=_at_least(0), metavar="N")


def _column(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d{1,9}", text) else text


def _class_weight(text: str) -> str | dict[str, float]:
    """Each entry ends in its weight, so a label may have commas and equals signs."""
    if text == "balanced":
        return text
    entry = r"\s*(.+?)\s*=\s*((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d\d?)?)\s*(?:,|$)"
    weights = {label: float(weight) for label, weight in re.findall(entry, text)}
    if not weights or re.sub(entry, "", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither balanced nor like yes=5,no=1")
    return weights


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d{1,9}", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 1, like 0.9")
    return float(text)


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return number


def _ks(text: str) -> list[range]:
    """Ranges, so that a huge one is refused before it is written out."""
    spans = [re.fullmatch(r"(\d+)(?:-(\d+))?", part.strip()) for part in text.split(",")]
    ranges = [range(int(span[1]), int(span[2] or span[1]) + 1) for span in spans if span]
    if len(ranges) < len(spans) or not all(each and each.start > 0 for each in ranges):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 5, 1-25 or 1,3,5, from 1 up")
    return ranges
