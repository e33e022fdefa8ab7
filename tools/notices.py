"""Compares THIRD-PARTY-NOTICES with the crates in Cargo.lock. `--write` renews it."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from records import ROOT, check_or_write

Package = dict[str, Any]

PREFACE = """\
The widest command and Python package contain the Rust crates below; a build has those that its
platform needs. Where a crate offers the Apache License 2.0 among others, we use it under that
licence, whose text is in LICENSE-APACHE. The other crates' licences, those of bundled C
libraries, and all NOTICE files follow the list. tools/notices.py writes this file.
"""
RULE = "-" * 100


def linked_packages() -> list[Package]:
    """The packages that end up in a program: no macros, build tools or test helpers."""
    asked = ["cargo", "metadata", "--locked", "--format-version", "1"]
    metadata = json.loads(subprocess.check_output(asked, cwd=ROOT))
    packages = {package["id"]: package for package in metadata["packages"]}
    needs = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    found, waiting = set(), list(metadata["workspace_members"])
    while waiting:
        key = waiting.pop()
        if key not in found and all(
            "proc-macro" not in t["kind"] for t in packages[key]["targets"]
        ):
            found.add(key)
            waiting += [d["pkg"] for d in needs[key] if any(not k["kind"] for k in d["dep_kinds"])]
    outside = [packages[key] for key in found - set(metadata["workspace_members"])]
    return sorted(outside, key=lambda package: (package["name"], package["version"]))


def texts_of(package: Package) -> list[str]:
    folder, terms = Path(package["manifest_path"]).parent, package["license"]
    if re.search("GPL", terms) and " OR " not in terms:
        sys.exit(f"error: {package['name']} is under {terms}, which widest cannot ship")
    apache_will_do = "Apache-2.0" in terms and " AND " not in terms
    own = "notice" if apache_will_do else "notice|licen[cs]e|copying|copyright"
    files = [path for path in folder.iterdir() if re.match(own, path.name, re.IGNORECASE)]
    if package["links"]:
        files += [*folder.glob("*/LICENSE"), *folder.glob("*/COPYING")]
        # zstd offers the GPL beside its own licence.
        files = [path for path in files if not path.match("zstd/COPYING")]
    if " AND " not in terms:
        files = [path for path in files if "apache" not in path.name.lower()]
    texts = [path.read_text("utf-8").strip() for path in sorted(files) if path.is_file()]
    if not (texts or apache_will_do):
        holders = ", ".join(package["authors"]) or package["repository"]
        return [f"Under the {terms} licence, by {holders}. The crate has no licence file."]
    return texts


def notices() -> str:
    packages, users = linked_packages(), dict[str, list[str]]()
    for package in packages:
        for text in texts_of(package):
            users.setdefault(text, []).append(package["name"])
    listed = "".join(f"{p['name']} {p['version']}: {p['license']}\n" for p in packages)
    texts = [f"{RULE}\n{', '.join(dict.fromkeys(names))}\n\n{t}\n" for t, names in users.items()]
    return "\n".join([PREFACE, listed, *texts])


if __name__ == "__main__":
    advice = "the dependencies have changed; run tools/notices.py --write"
    check_or_write({"THIRD-PARTY-NOTICES": notices}, advice)
