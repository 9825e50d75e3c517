"""An argument name from another library is answered with what to pass instead."""

import re

import pytest

import sdops
from sdops.registry.catalog import find_op


@pytest.mark.parametrize(
    ("op", "name", "message"),
    [
        ("random_gamma", "scale", "'beta', which is a rate: the reciprocal of scale"),
        ("random_log_gamma", "scale", "'beta', which is a rate"),
        ("random_exponential", "lam", "'rate'"),
        ("random_normal", "std", "'stddev'"),
        ("random_poisson", "lam", "'rate'"),
        ("multinomial", "probs", "'logits', the logarithms of the probabilities"),
        ("randomuniform", "maxval", "'max'"),
        ("random_truncated_normal", "size", "'shape'"),
        ("random_beta", "size", "'shape'; the result has that shape followed by"),
        ("dropout", "p", "'keep_prob', the probability of keeping: 1 - p"),
        ("alpha_dropout_bp", "rate", "'keep_prob', the probability of keeping: 1 - rate"),
    ],
)
def test_the_error_says_what_to_pass_instead(op, name, message):
    for call in (sdops.execute, sdops.infer, sdops.GraphBuilder().op):
        with pytest.raises(TypeError, match=f"unknown argument '{name}'; use {message}"):
            call(op, [2], **{name: 2})


def test_every_hint_leads_from_a_name_that_the_op_lacks_to_one_that_it_has():
    hints = [(op, *each) for op in sdops.list_ops() for each in find_op(op).argument_hints.items()]
    assert hints
    for op, foreign, hint in hints:
        op_def = sdops.describe(op)
        names = {each.name for each in (*op_def.inputs, *op_def.arguments)}
        assert foreign not in names, op
        assert re.match(r"use '(\w+)'", hint)[1] in names, op
