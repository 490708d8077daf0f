"""python -m benchmarks SUITE"""

import importlib
from argparse import ArgumentParser

from .workloads import WORKLOADS

SUITES = {
    "forests": "forests",
    "boosting": "boosting",
    "claims": "claims",
    "big": "big",
    "serving": "serving",
    "tables": "accuracy",
    "family": "family",
    "flights": "real_table",
    "members": "members",
    "exact": "exact",
    "explain": "explain",
    "scaling": "scaling",
    "costs": "costs",
    "startup": "startup",
    "agreement": "agreement",
    "profile": "gpu_profile",
}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suite", nargs="?", default="forests", choices=SUITES)
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, help="for forests and boosting"
    )
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--full", action="store_true", help="all rows and trees, as on a GPU")
    parser.add_argument("--scale", type=float, help="the share of the rows")
    parser.add_argument("--trees", type=int)
    parser.add_argument("--no-peers", action="store_true", help="only gputrees")
    parser.add_argument("--tables", nargs="*", default=[], help="for agreement: Parquet files")
    parser.add_argument("--repeats", type=int, default=3, help="seeds to take the median over")
    parser.add_argument("--chart", help="for forests: a file to draw the ratios to")
    options = parser.parse_args()
    importlib.import_module(f".{SUITES[options.suite]}", __package__).run(options)


if __name__ == "__main__":
    main()
