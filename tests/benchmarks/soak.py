"""The DICOM service's soak test at full length: python -m tests.benchmarks.soak [SERIES] [SEED]"""

import sys
import tempfile
from pathlib import Path

from tests.support.soak import soak


def main(count=200, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        tally = soak(Path(folder), count, seed, kill_every=13, switch_every=17)
    for name, value in tally._asdict().items():
        print(f"{name.replace('_', ' ')}: {value if isinstance(value, int) else dict(value) or 0}")
    return any((tally.lost, tally.two_results, tally.partial_forwarded, tally.partial_unreported))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
