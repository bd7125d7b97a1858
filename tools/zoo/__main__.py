"""Fetches models and prints their paths: `./dev fetch [NAME...]`."""

import argparse
import sys

from tools.zoo.catalog import FETCHED, MODELS, NotExportedError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
for name in parser.parse_args().names or FETCHED:
    if name not in MODELS:
        parser.error(f"no model is called '{name}'; choose from {', '.join(MODELS)}")
    try:
        print(MODELS[name].fetch(), flush=True)
    except NotExportedError as error:
        sys.exit(str(error))
