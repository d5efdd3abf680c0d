"""Compile each instruction set's tiles, and report their inner loops' spills and modelled speed.

This is the evidence for the CPUs that cannot be timed: llvm-mca gives the features per cycle, to
set beside the tile's kFeaturesPerCycle, and a loop that touches the stack has run out of registers.
Needs Debian's llvm-19 and g++-aarch64-linux-gnu, or clang. Exits with 1 if any loop spills.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

CSRC = Path(__file__).resolve().parent.parent / "csrc"
AVX2 = "-mavx2 -mfma -mbmi -mbmi2 -mpopcnt"
AVX512 = f"{AVX2} -mavx512f -mavx512dq -mavx512bw -mavx512vl"
# Each instruction set's architecture, flags, and CPUs for llvm-mca.
SETS = {
    "avx2": ("x86_64", AVX2, "skylake alderlake znver3"),
    "avx_vnni": ("x86_64", f"{AVX2} -mavxvnni", "alderlake"),
    "avx512": ("x86_64", AVX512, "skylake-avx512"),
    "avx512_vnni": ("x86_64", f"{AVX512} -mavx512vnni", "cascadelake"),
    "neon": ("aarch64", "", "cortex-a72"),
    "neon_dotprod": ("aarch64", "-march=armv8.2-a+dotprod", "neoverse-n1 neoverse-v1"),
}
# The loop is compiled anew for each consumer of its scores. The second is the symmetric scan's.
LOOPS = [
    *((tile, "AboveCutoffs") for tile in ["Int8Tile", "Int16Tile", "FloatTile", "ManhattanTile"]),
    *((tile, "AboveEitherCutoff") for tile in ["Int8Tile", "Int16Tile"]),
]
SUMS = ["kLanes", "kOneRun", "kRuns"]  # of screen/tile.hpp

# Stands in for isa/kernels.hpp, so that only the tiles are compiled.
KERNELS = """
#include "engines/symmetric_scan.hpp"
namespace {
template <class D, class... Tiles> constexpr fnn_kernels kernels_of(const char*) { return {}; }
}
"""
PROBE = """
#include "isa/{name}.cpp"
using Tile = {tile};
extern "C" void probe(const Panels<Tile>& panels, Range positions, const Tile::Word** queries,
                      {consumer}<Tile>& consumer) {{
  asm("// features %c0, declared %c1" :: "i"(Tile::kQueries * Panels<Tile>::kRows *
      Panels<Tile>::kFeaturesPerWord), "i"(Tile::kFeaturesPerCycle));
  score_panels<Tile, Tile::kQueries>(panels, positions, queries, consumer);
}}
"""
STEP = re.compile(r"\s(vp?(madd|dp|sad|fmadd)\w*|fmla|smlal|[su]dot|uabd)\s")
VECTOR_ON_STACK = re.compile(r"[xyz]mm.*\(%r[sb]p\)|\(%r[sb]p\).*[xyz]mm|\s[qd]\d+,.*\[(sp|x29)")


def run(command: str, text: str) -> str:
    return subprocess.run(
        command.split(), input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def inner_loops(assembly: str) -> Iterator[tuple[str, list[str]]]:
    """Each block that jumps back to its own label and holds a tile's step, and how it sums."""
    for block in re.finditer(r"^(\.L\w+):.*\n((?:[^.].*\n)+)", assembly, re.MULTILINE):
        if end := re.search(rf"\s{re.escape(block[1])}\n", block[2]):
            lines = block[2][: end.end()].splitlines()
            if len(STEP.findall("\n".join(lines))) >= 8:
                sums = re.findall(r"^_Z\w*SumsE(\d)", assembly[: block.start()], re.MULTILINE)[-1]
                yield SUMS[int(sums)], [line for line in lines if re.match(r"\s+[a-z{]", line)]


def cycles(loop: list[str], architecture: str, cpu: str, mca: str) -> float:
    report = run(f"{mca} -mtriple={architecture} -mcpu={cpu} -iterations=200", "\n".join(loop))
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / 200


def report(name: str, tile: str, consumer: str, includes: str, options: argparse.Namespace) -> bool:
    """Print a line for each inner loop, and return whether any spills."""
    architecture, flags, cpus = SETS[name]
    triple = f"{architecture}-linux-gnu"
    compiler = f"clang++ --target={triple}" if options.clang else f"{triple}-g++"
    if architecture == "aarch64" and not options.clang:
        flags += " -fno-schedule-insns"
    command = f"{compiler} -std=c++17 -O3 -w -fPIC -S -o - {flags} {includes} -x c++ -"
    assembly = run(command, PROBE.format(name=name, tile=tile, consumer=consumer))
    features, declared = re.findall(r"features (\d+), declared (\d+)", assembly)[0]
    loops, spilling = sorted(inner_loops(assembly)), False
    if not loops:
        sys.exit(f"{name} {tile} {consumer}: found no inner loop")
    for sums, loop in loops:
        spills = sum(bool(VECTOR_ON_STACK.search(line)) for line in loop)
        speeds = ", ".join(
            f"{cpu} {int(features) / cycles(loop, architecture, cpu, options.mca):.0f}"
            for cpu in cpus.split()
        )
        print(f"{name} {tile} {consumer} {sums}: {spills} spills; declared {declared}; {speeds}")
        spilling |= spills > 0
    return spilling


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help="instruction sets")
    parser.add_argument("--clang", action="store_true", help="compile with Clang, not GCC")
    parser.add_argument("--mca", default="llvm-mca-19", help="the llvm-mca to run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "isa").mkdir()
        Path(folder, "isa/kernels.hpp").write_text(KERNELS)
        includes = f"-I{folder} -I{CSRC}"
        spills = [report(name, *loop, includes, options) for name in options.sets for loop in LOOPS]
    sys.exit(any(spills))
