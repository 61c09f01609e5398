#!/usr/bin/env python3
"""Groups C++ files into batches that compile as one unit: scripts/batches.py DIRECTORY FILE...

Most of a compiler's time goes to the templates that all files share. This writes a unit for each
batch of each folder into DIRECTORY, if it has changed, and prints the units' paths.
"""

import functools
import itertools
import re
import sys
from pathlib import Path

LARGEST_BATCH = 16
DECLARED = re.compile(r"^(?![ /#}]).*?(\w+)(?:\(| =|\{| \{| :|;)", re.MULTILINE)


@functools.cache
def private_names(file: Path) -> set[str]:
    blocks = re.findall(r"^namespace \{$(.*?)^\}  // namespace$", file.read_text(), re.M | re.S)
    return set(DECLARED.findall("".join(blocks)))


@functools.cache
def included_names(file: Path) -> frozenset[str]:
    names: set[str] = set()
    for name in re.findall(r'^#include "(.*\.hpp)"', file.read_text(), re.MULTILINE):
        header = Path("src", name)
        names.update(DECLARED.findall(header.read_text()), included_names(header))
    return frozenset(names)


def clash(one: Path, other: Path) -> bool:
    return bool(private_names(one) & (private_names(other) | included_names(other)))


def batches_of(files: list[Path]) -> list[list[Path]]:
    batches: list[list[Path]] = []
    for file in files:
        for batch in batches:
            if len(batch) < LARGEST_BATCH and not any(
                    clash(file, other) or clash(other, file) for other in batch):
                batch.append(file)
                break
        else:
            batches.append([file])
    return batches


def main() -> None:
    directory, *files = map(Path, sys.argv[1:])
    directory.mkdir(parents=True, exist_ok=True)
    by_folder = sorted(files, key=lambda file: file.parent)
    for folder, members in itertools.groupby(by_folder, lambda file: file.parent):
        for number, batch in enumerate(batches_of(list(members))):
            unit = directory / f"{'_'.join(folder.parts[1:])}_{number}.cpp"
            text = "".join(f'#include "{file.relative_to("src")}"\n' for file in batch)
            if not unit.exists() or unit.read_text() != text:
                unit.write_text(text)
            print(unit)


if __name__ == "__main__":
    main()
