"""The TensorFlow ops that are always refused, so that no model can touch files or run code."""

import re

_FILES = re.compile(
    r"(Save|Restore)(Slices?|V2)?|MergeV2Checkpoints|(Read|Write)File|MatchingFiles|ImmutableConst"
    r"|LoadAndRemapMatrix|GenerateVocabRemapping"
    r"|\w*(Record|TextLine|WholeFile|LMDB|CSV|Sql|Save|Load|Snapshot|Cache)(Reader|Dataset)(V\d)?"
    r"|CreateSummary\w*Writer|Write\w*Summary|RecordInput|DatasetToTFRecord"
)
_PYTHON = re.compile(r"(Eager)?PyFunc(Stateless)?")


def touches_files(op: str) -> bool:
    """True if the TensorFlow op reads or writes files."""
    return _FILES.fullmatch(op) is not None


def refusal_reason(op: str) -> str:
    """Returns the reason why an op is always refused, or "" if it merely has no mapping."""
    if touches_files(op):
        return "it touches files"
    return "it runs Python" if _PYTHON.fullmatch(op) else ""
