"""The commands' arguments and flags, each with its help."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_ROUNDS = 10_000


def _count(text: str, default: str | bool = True) -> Any:
    return Option(min=1, metavar="N", help=text, show_default=default)


def _column(text: str) -> Any:
    return Option(metavar="COL", help=text)


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text)


def _folder(text: str, default: str | bool = True) -> Any:
    return Option(metavar="DIR", help=text, show_default=default)


def _name(text: str, default: str | bool = True) -> Any:
    return Option(metavar="NAME", help=text, show_default=default)


# Several commands

Runs = Annotated[int, _count("Independent runs to average.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same results.")]
Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]

# demo

DemoOut = Annotated[Path, _folder("The folder for results.")]

# compare

TableFile = Annotated[
    Path, Argument(metavar="TABLE", help="CSV, TSV, Parquet, xlsx or JSON Lines.")
]
Label = Annotated[str, _column("The column of classes. Each becomes an arm.")]
Drop = Annotated[list[str] | None, _column("Leave a column out. Repeatable.")]
Ordered = Annotated[
    bool, Option("--ordered", help="Keep the rows in order, and add policies that follow change.")
]
TableTask = Annotated[str | None, _column("The column of tasks. Adds policies that use them.")]
Rounds = Annotated[int | None, _count("Rows in a run.", f"all, up to {DEFAULT_ROUNDS:,}")]
TableOut = Annotated[Path | None, _folder("The folder for results.", "bayesbandit-TABLE")]

# evaluate

LogFile = Annotated[
    Path, Argument(metavar="LOG", help="Past decisions: a table, or a Vowpal Wabbit log.")
]
Arm = Annotated[str | None, _column("The column of chosen arms.")]
Reward = Annotated[str | None, _column("The column of rewards.")]
Propensity = Annotated[
    str | None, _column("The chance that each choice had. Without it there are no intervals.")
]
Context = Annotated[list[str] | None, _column("A column of context. Repeatable, or with commas.")]
Available = Annotated[str | None, _column("The column of arms on offer.")]
LogTask = Annotated[str | None, _column("The column of tasks.")]
Time = Annotated[str | None, _column("The column that puts the rows in order.")]
Position = Annotated[str | None, _column("Each arm's slot: from 1, or from 0 if any is 0.")]
Weight = Annotated[str | None, _column("How many rounds each row counts for.")]
Items = Annotated[Path | None, _file("A table of the arms' features.")]
Format = Annotated[
    str | None,
    Option("--format", metavar="NAME", help="The log's format, if it is not recognised."),
]
Policies = Annotated[
    list[str] | None,
    _name("A policy to rank. Repeatable.", "FGTS, LinUCB, LinTS, Greedy, Uniform, nonlinear ones"),
]
Baseline = Annotated[
    str, _name("What lifts are measured from: a policy, or the one that wrote the log.")
]
PolicyRuns = Annotated[
    int | None,
    Option(min=2, metavar="N", help="How often a random policy is played.", show_default="2 to 4"),
]
Level = Annotated[float, Option(metavar="P", help="The intervals' confidence.")]
LogOut = Annotated[Path | None, _folder("The folder for results.", "bayesbandit-LOG")]
SaveBest = Annotated[
    Path | None,
    _file("Save the best as an agent. It replaces a file only if it beats the baseline."),
]

# run

StudySource = Annotated[
    str,
    Argument(metavar="STUDY_OR_TOML", help="A built-in study (see 'list'), or an experiment file."),
]
Quick = Annotated[bool, Option("--quick", help="Play a small version, to see that it works.")]
StudySeed = Annotated[int | None, Option(min=0, metavar="N", help="Replace the study's seed.")]
StudyRuns = Annotated[int | None, _count("Replace its number of runs.")]
Part = Annotated[str | None, _name("Play this part alone.")]
Without = Annotated[list[str] | None, _name("Leave a policy out. Repeatable.")]
Trust = Annotated[
    list[Path] | None,
    Option(metavar="FILE.py", help="Let the study name this file's classes. Repeatable."),
]
StudyOut = Annotated[
    Path | None, _folder("The folder for results, and to resume.", "bayesbandit-STUDY")
]
Data = Annotated[Path | None, _folder("The folder of data files.", "$BAYESBANDIT_DATA")]
Workers = Annotated[int | None, _count("Play on N local processes. Needs the extra 'dask'.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Play on your own Dask cluster.")]
Check = Annotated[
    bool, Option("--check", help="Check the study and print its cells; play nothing.")
]

# list

StudyName = Annotated[
    str | None, Argument(metavar="[NAME]", help="Print this study's file, to copy.")
]

# features

Cats = Annotated[Path, Argument(metavar="CATS_DIR", help="Pictures of cats. Subfolders count too.")]
Dogs = Annotated[Path, Argument(metavar="DOGS_DIR", help="Pictures of dogs.")]
FeaturesOut = Annotated[Path, _file("The .npz file to write.")]
Model = Annotated[str, _name("A timm model: its name on the Hugging Face hub, or a folder.")]
