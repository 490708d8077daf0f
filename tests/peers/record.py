"""Generate tables from seeds, and record the trees that rpart and J48 grow on them.

Run it from the repository's root. It needs Rscript with rpart and jsonlite, and Debian's `weka`.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
CLASSES = {"two_classes": 2, "four_classes": 4, "numbers": 0}
N_ROWS = 300
RPART = """
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
fit <- rpart::rpart(y ~ ., rows, xval = (seq_len(nrow(rows)) - 1) %% 5 + 1)
cat(jsonlite::toJSON(digits = 12, list(
    version = as.character(packageVersion("rpart")),
    splits = as.character(fit$frame$var[fit$frame$var != "<leaf>"]),
    leaf = unname(fit$where),
    fitted = unname(if (is.factor(rows$y)) predict(fit, type = "class") else predict(fit)),
    cp_table = unname(fit$cptable)
)))
"""


def make_table(seed, n_classes):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 5, N_ROWS)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 3)).round(2), columns=["a", "b", "c"])
    table["twin"] = (table["a"] + 0.5 * rng.normal(size=N_ROWS)).round(2)
    table["colour"] = np.array(["blue", "green", "red", "white", "yellow"])[codes]
    signal = table["a"] + table["b"] * (codes % 2) + rng.normal(size=5)[codes]
    signal += 0.4 * rng.normal(size=N_ROWS)
    table = table.mask(rng.random(table.shape) < 0.06)
    labels = list("pqrs"[:n_classes])
    return table.assign(y=pd.qcut(signal, n_classes, labels) if n_classes else signal.round(3))


def j48(table):
    header = ["@relation table"]
    for name, column in table.items():
        is_number = column.dtype.kind == "f"
        kind = "numeric" if is_number else "{" + ",".join(sorted(column.dropna().unique())) + "}"
        header.append(f"@attribute {name} {kind}")
    with tempfile.NamedTemporaryFile("w", suffix=".arff") as file:
        file.write("\n".join([*header, "@data", ""]))
        table.to_csv(file, header=False, index=False, na_rep="?")
        file.flush()
        command = ["java", "-cp", "/usr/share/java/weka.jar", "weka.classifiers.trees.J48"]
        command += ["-t", file.name, "-T", file.name]
        report = subprocess.check_output(command, text=True)
        rows = subprocess.check_output([*command, "-p", "0", "-distribution"], text=True)
    shares = (line.split()[-1] for line in rows.splitlines() if re.match(r"\s+\d+\s", line))
    return {
        "tree": re.search(r"-{9}\n\n(.*?)\n\n", report, re.DOTALL)[1].splitlines(),
        "proba": [list(map(float, line.replace("*", "").split(","))) for line in shares],
    }


if __name__ == "__main__":
    for seed, (name, n_classes) in enumerate(CLASSES.items()):
        table = make_table(seed, n_classes)
        table.to_csv(path := HERE / f"{name}.csv", index=False)
        trees = {"rpart": json.loads(subprocess.check_output(["Rscript", "-e", RPART, path]))}
        if n_classes:
            trees["j48"] = j48(table)
        path.with_suffix(".json").write_text(json.dumps(trees) + "\n")
