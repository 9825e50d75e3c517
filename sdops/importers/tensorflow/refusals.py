"""The ops that will never be mapped: a model is data, which reaches no file and runs no code."""

import re

_FILES = re.compile(
    r"(Save|Restore)(Slices?|V2)?|MergeV2Checkpoints|(Read|Write)File|MatchingFiles|ImmutableConst"
    r"|InitializeTableFromTextFile(V2)?|LoadAndRemapMatrix|GenerateVocabRemapping"
    r"|\w*(Record|TextLine|WholeFile|LMDB|CSV|Sql|Save|Load|Snapshot|Cache)(Reader|Dataset)(V\d)?"
    r"|CreateSummary\w*Writer|Write\w*Summary|RecordInput|DatasetToTFRecord"
)
_PYTHON = re.compile(r"(Eager)?PyFunc(Stateless)?")


def touches_files(op: str) -> bool:
    return _FILES.fullmatch(op) is not None


def refusal_of(op: str) -> str:
    """Why an op has no mapping; empty if it is simply unknown."""
    if touches_files(op):
        return "it touches files"
    return "it runs Python" if _PYTHON.fullmatch(op) else ""
