"""Checks the cards in messages for Teams against the Adaptive Card schema.

Usage: adaptive_card.py SCHEMA MESSAGES
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft6Validator

schema, messages = (json.loads(Path(path).read_text()) for path in sys.argv[1:])
validator = Draft6Validator(schema)
cards = [each["content"] for message in messages for each in message["attachments"]]
for card in cards:
    validator.validate(card)
assert not validator.is_valid({**cards[0], "body": [{"type": "RichTextBlock"}]})
print(len(cards))
