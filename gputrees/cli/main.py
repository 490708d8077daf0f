"""Parse the command line, run the command, and turn errors into one line."""

import io
import os
import sys
import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..export.dialects import DIALECTS
from . import commands
from .columns import tell
from .compare import compare
from .models import MODELS
from .output import check_destination
from .report import report
from .warm import warm


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a CSV, TSV, Excel, Parquet or ARFF file; - is standard input")
    add("--sheet", metavar="NAME", help="of a workbook; by default the first")
    add("--separator", help="between cells; by default it is found from the file")
    add("--header", choices=["yes", "no"], help="whether the first row names the columns")
    for flag, mark in (("--decimal-comma", ","), ("--decimal-point", ".")):
        meaning = f"numbers are written as 1{mark}5"
        add(flag, action="store_const", const=mark, dest="decimal_mark", help=meaning)
    add("--thousands", metavar="MARK", help="such as the point in 1.250")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--skip-rows", type=count, metavar="N", help="lines above the header")
    add("--skip-footer", type=count, metavar="N", help="rows below the data, such as totals")
    add("--encoding", default="utf-8-sig", help="of a text file; by default UTF-8")
    add("--missing", action="append", default=[], metavar="TEXT", help="marks a missing value")
    add("--device", default="auto", help="auto, cpu, cuda, or like cuda:1")


def add_predicting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model_file", type=Path)
    add_reading(parser)
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy it to the output")
    add("--offset", metavar="COLUMN", help="or 0; by default the one that the fit had")
    add("-o", "--output", type=Path, help="CSV or Parquet; by default, standard output")


def add_training(parser: ArgumentParser) -> None:
    add_reading(parser)
    add = parser.add_argument
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--task", choices=["classify", "regress"], help="by default, decided from the target")
    add("--weight", metavar="COLUMN", help="each row's weight")
    add("--groups", metavar="COLUMN", help="rows that are held out together")
    for flag, meaning in (
        ("--text", "take it as levels"),
        ("--number", "take it as numbers"),
        ("--drop", "leave it out"),
    ):
        add(flag, action="append", default=[], metavar="COLUMN", help=meaning)
    add_settings(parser)


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter, such as max_depth=5 or estimator=c45",
    )


def make_parser() -> Parser:
    parser = Parser(
        prog="gputrees", description="Decision trees and their ensembles, on GPU or CPU."
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="command")

    def command(run: Any, meaning: str) -> ArgumentParser:
        subparser = subparsers.add_parser(
            run.__name__, help=meaning, description=meaning, allow_abbrev=False
        )
        subparser.set_defaults(run=run)
        return subparser

    subparser = command(commands.fit, "fit a model to a table and save it")
    add_training(subparser)
    subparser.add_argument("--offset", metavar="COLUMN", help="is added to boosting's score")
    subparser.add_argument("--checkpoint", type=Path, metavar="FILE", help="to resume from")
    subparser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to fit on")
    subparser.add_argument(
        "--model", default="forest", help=f"{', '.join(MODELS)}; by default forest"
    )
    subparser.add_argument(
        "-o", "--output", type=Path, default=Path("model.gtrees"), help="by default model.gtrees"
    )

    subparser = command(commands.predict, "write a saved model's predictions")
    add_predicting(subparser)
    subparser.add_argument("--proba", action="store_true", help="add each class's probability")
    subparser.add_argument("--leaf", action="store_true", help="add the node that a row ends in")
    subparser.add_argument(
        "--quantile", type=float, action="append", metavar="Q", help="add it, from 0 to 1"
    )

    subparser = command(commands.explain, "write each row's SHAP values as CSV")
    add_predicting(subparser)
    subparser.add_argument(
        "--positive", metavar="CLASS", help="by default the second of two, or else the predicted"
    )
    subparser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw each column's mean effect"
    )

    subparser = command(commands.show, "print or draw a saved model")
    subparser.add_argument("model_file", type=Path)
    subparser.add_argument(
        "--format", choices=["text", "rules", "dot", "sql"], help="by default text"
    )
    subparser.add_argument("--dialect", choices=DIALECTS, help="the engine, which sql needs")
    subparser.add_argument("--sql-output", choices=["label", "proba", "leaf"], default="label")
    subparser.add_argument("--positive", metavar="CLASS", help="for --sql-output proba")
    subparser.add_argument("--offset", metavar="COLUMN", help="for sql; by default the fit's")
    subparser.add_argument(
        "--show-missing", action="store_true", help="in columns with no gaps too"
    )
    subparser.add_argument("--plot", type=Path, metavar="FILE", help="draw the tree")
    subparser.add_argument(
        "--max-depth", type=count, metavar="N", help="for text, dot and the plot"
    )
    subparser.add_argument(
        "--member", type=count, metavar="N", help="one tree of an ensemble, from 0"
    )

    subparser = command(compare, "cross-validate several models")
    add_training(subparser)
    subparser.add_argument("--models", help="by default cart,c45,chaid,bagging,adaboost")
    subparser.add_argument("--folds", type=count, default=10, metavar="N", help="by default 10")
    subparser.add_argument("--plot", type=Path, metavar="FILE", help="draw the ROC curves")
    subparser.add_argument(
        "--positive", metavar="CLASS", help="for the AUC; by default the second of two"
    )

    subparser = command(report, "write one HTML page on how a saved model does on a table")
    subparser.add_argument("model_file", type=Path)
    add_reading(subparser)
    subparser.add_argument("--target", metavar="COLUMN", help="by default the one that the fit had")
    subparser.add_argument("--weight", metavar="COLUMN", help="likewise")
    subparser.add_argument("--offset", metavar="COLUMN", help="likewise; or 0")
    subparser.add_argument("--positive", metavar="CLASS", help="by default the second of two")
    subparser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="by default report.html"
    )
    subparser.set_defaults(keep=[])

    subparser = command(warm, "compile the kernels now, for an image or for CI")
    subparser.add_argument(
        "--models", default="forest", help="such as forest,boosting; by default forest"
    )
    subparser.add_argument(
        "--device", default="cpu", help="cpu, cuda, or like cuda:1; by default cpu"
    )
    add_settings(subparser)

    command(commands.demo, "grow and score a forest on a small bundled table")
    command(commands.info, "show versions and devices")
    return parser


def in_one_line(message: object) -> str:
    return " ".join(str(message).split())


def main(arguments: list[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    given = vars(options)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        for name in ("output", "plot"):
            check_destination(
                given.get(name), *(given[key] for key in ("data", "model_file") if key in given)
            )
        if given.get("checkpoint") and given["checkpoint"].resolve() == options.output.resolve():
            raise ValueError("--checkpoint and --output name one file. Name two.")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(
                f"gputrees: warning: {in_one_line(message)}"
            )
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as when piped to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, OSError, RuntimeError, ImportError, MemoryError) as error:
        tell(f"gputrees: error: {in_one_line(error)}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
