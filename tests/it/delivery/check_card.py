"""Checks the card given as an argument against the published Adaptive Cards schema of its version."""

import json
import sys
from importlib.resources import files

import jsonschema

card = json.loads(sys.argv[1])
schema = files("adaptive_cards") / "schemas" / f"schema-{card['version']}.json"
jsonschema.validate(card, json.loads(schema.read_text(encoding="utf-8")))
