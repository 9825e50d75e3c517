"""PyTorch, eager."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks import device
from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = torch.__version__

_SEED = 7
torch.manual_seed(_SEED)
if device.IS_GPU:
    torch.set_default_device("cuda")
_reseed = torch.cuda.manual_seed if device.IS_GPU else torch.default_generator.manual_seed
warnings.filterwarnings("ignore", r"index_reduce\(\) is in beta")


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    # What distributions.Gamma calls, without its division by the rate.
    return {"_standard_gamma": partial(torch._standard_gamma, torch.as_tensor(alpha).expand(size))}


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    return {"poisson": partial(torch.poisson, torch.as_tensor(rate).expand(size))}


def normal(size: int, dtype: str) -> Idioms:
    return {"randn": partial(torch.randn, size, dtype=getattr(torch, dtype))}


def uniform(size: int, dtype: str) -> Idioms:
    return {"rand": partial(torch.rand, size, dtype=getattr(torch, dtype))}


def exponential(size: int, dtype: str) -> Idioms:
    empty = partial(torch.empty, size, dtype=getattr(torch, dtype))
    return {
        "log1p of rand": lambda: empty().uniform_().neg_().log1p_().neg_(),
        "exponential_": lambda: empty().exponential_(),
    }


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    empty = partial(torch.empty, size, dtype=getattr(torch, dtype))
    return {
        "rand < p": lambda: empty().uniform_().lt_(float(p)),
        "bernoulli_": lambda: empty().bernoulli_(float(p)),
    }


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    a, b, *_ = (torch.as_tensor(each, dtype=torch.float64) for each in parameters * 2)
    empty, families = partial(torch.empty, size, dtype=torch.float64), torch.distributions

    def sample(family: Any, *given: Any) -> Any:
        return family(*given, validate_args=False).sample([size])

    idioms = {
        "gamma": lambda: torch._standard_gamma(a.expand(size)).mul_(b),
        "poisson": lambda: torch.poisson(a.expand(size)),
        "normal": lambda: torch.normal(a, b),
        "lognormal": lambda: empty().normal_(*parameters).exp_(),
        "laplace": lambda: sample(families.Laplace, a, b),
        "gumbel": lambda: empty().uniform_().log_().neg_().log_().mul_(-b).add_(a),
        "logistic": lambda: empty().uniform_().logit_().mul_(b).add_(a),
        "weibull": lambda: empty().uniform_().log_().neg_().pow_(1 / a),
        "standard_t": lambda: sample(families.StudentT, a),
        "chisquare": lambda: sample(families.Chi2, a),
        "geometric": lambda: empty().geometric_(*parameters),
        "integers": lambda: torch.randint(*parameters, [size]),
    }
    return {method: idioms[method]}


def multinomial(logits: Array, draws: int) -> Idioms:
    scores = torch.as_tensor(logits)

    def search() -> Any:
        totals = scores.softmax(1).cumsum_(1)
        return torch.searchsorted(totals, torch.rand(len(scores), draws) * totals[:, -1:])

    return {
        "cumsum, searchsorted": search,
        "multinomial": lambda: torch.multinomial(scores.softmax(1), draws, replacement=True),
    }


def shuffle(x: Array) -> Idioms:
    values = torch.as_tensor(x)
    return {"randperm": lambda: values.index_select(0, torch.randperm(len(values)))}


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    values = torch.as_tensor(x)

    def masked() -> Any:
        mask = torch.rand(noise_shape or x.shape).lt_(keep_prob).to(values.dtype).div_(keep_prob)
        return values * mask if noise_shape else mask.mul_(values)

    if noise_shape:
        return {"rand < p": masked}
    return {"rand < p": masked, "dropout": lambda: torch.dropout(values, 1 - keep_prob, True)}


def dropout_bp(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    def from_seed(call: Callable[[], Any]) -> Any:
        _reseed(_SEED)
        return call()

    forward = dropout(x, keep_prob, noise_shape)
    return {name: partial(from_seed, call) for name, call in forward.items()}


def _reductions(reduction: str, data: Any, ids: Array, count: int, is_sorted: bool) -> Idioms:
    index = torch.as_tensor(ids).long()
    spread = index.view(-1, *[1] * (data.ndim - 1)).expand_as(data)
    start = {"prod": 1, "max": -torch.inf}.get(reduction, 0)
    empty = partial(torch.full, (count, *data.shape[1:]), start, dtype=data.dtype)
    idioms: Idioms = {}
    if reduction == "sum":
        idioms["scatter_add_"] = lambda: empty().scatter_add_(0, spread, data)
        idioms["index_add_"] = lambda: empty().index_add_(0, index, data)
        if data.ndim == 1 and not data.requires_grad:
            idioms["bincount"] = lambda: torch.bincount(index, data, count)
    elif reduction == "mean":
        idioms["index_add_"] = lambda: (
            empty().index_add_(0, index, data) / index.bincount(minlength=count).clamp(1)[:, None]
        )
    else:
        name = "amax" if reduction == "max" else reduction
        idioms["scatter_reduce_"] = lambda: empty().scatter_reduce_(0, spread, data, name)
        idioms["index_reduce_"] = lambda: empty().index_reduce_(0, index, data, name)
    if is_sorted:
        idioms["segment_reduce"] = lambda: torch.segment_reduce(
            data, reduction, lengths=index.bincount(minlength=count), unsafe=True
        )
    return idioms


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    return _reductions(reduction, torch.as_tensor(data), ids, count, is_sorted)


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    leaf, upstream = torch.as_tensor(data).requires_grad_(), torch.as_tensor(grad)
    return {
        name: partial(torch.autograd.grad, forward(), leaf, upstream, retain_graph=True)
        for name, forward in _reductions(reduction, leaf, ids, count, is_sorted).items()
    }


def inverse(x: Array) -> Idioms:
    return {"inv": partial(torch.linalg.inv, torch.as_tensor(x))}


def lu(x: Array) -> Idioms:
    return {"lu_factor": partial(torch.linalg.lu_factor, torch.as_tensor(x))}


def solve(a: Array, b: Array) -> Idioms:
    return {"solve": partial(torch.linalg.solve, *map(torch.as_tensor, (a, b)))}


def triangular_solve(a: Array, b: Array) -> Idioms:
    lower = partial(torch.linalg.solve_triangular, upper=False)
    return {"solve_triangular": partial(lower, *map(torch.as_tensor, (a, b)))}


def cholesky(x: Array) -> Idioms:
    return {"cholesky": partial(torch.linalg.cholesky, torch.as_tensor(x))}


def matmul(a: Array, b: Array) -> Idioms:
    return {"bmm": partial(torch.bmm, *map(torch.as_tensor, (a, b)))}


def determinant(x: Array) -> Idioms:
    return {"det": partial(torch.linalg.det, torch.as_tensor(x))}


def beta(size: int, dtype: str, alpha: Array, beta: Array) -> Idioms:
    law = torch.distributions.Beta(torch.as_tensor(alpha), torch.as_tensor(beta))
    return {"Beta": partial(law.sample, (size,))}


def dirichlet(size: int, alpha: Array) -> Idioms:
    return {"Dirichlet": partial(torch._sample_dirichlet, torch.as_tensor(alpha).expand(size, -1))}


def binomial(size: int, count: Array, p: Array) -> Idioms:
    inputs = (torch.as_tensor(each).double().expand(size) for each in (count, p))
    return {"binomial": partial(torch.binomial, *inputs)}


def negative_binomial(size: int, dtype: str, successes: Array, p: Array) -> Idioms:
    # PyTorch's probability is that of the outcome that is counted.
    law = torch.distributions.NegativeBinomial(*map(torch.as_tensor, (successes, 1 - p)))
    return {"NegativeBinomial": partial(law.sample, () if p.ndim else (size,))}


def multinomial_counts(size: int, count: int, p: Array) -> Idioms:
    law = torch.distributions.Multinomial(count, torch.as_tensor(p))
    return {"Multinomial": partial(law.sample, (size,))}


def gamma_grad(alpha: Array, sample: Array) -> Idioms:
    inputs = map(torch.as_tensor, (alpha, sample))
    return {"_standard_gamma_grad": partial(torch._standard_gamma_grad, *inputs)}


def distinct_draws(logits: Array, draws: int) -> Idioms:
    scores = torch.as_tensor(logits)
    return {
        "Gumbel, topk": lambda: (scores - torch.rand(logits.shape).log_().neg_().log_()).topk(
            draws
        )[1],
        "multinomial": lambda: torch.multinomial(scores.softmax(1), draws),
    }


def tokens(logits: Array, temperature: float, top_k: int, top_p: float) -> Idioms:
    scores = torch.as_tensor(logits)

    def draw(search: bool) -> Any:
        ranked, order = scores.topk(top_k) if top_k else scores.sort(descending=True)
        chances = (ranked / temperature).softmax(1)
        totals = chances.cumsum(1)
        if search:
            last = torch.searchsorted(totals, torch.full((len(scores), 1), top_p))
            picks = torch.searchsorted(totals, torch.rand(last.shape) * totals.gather(1, last))
        else:
            picks = torch.multinomial(chances.masked_fill_(totals - chances >= top_p, 0), 1)
        return order.gather(1, picks)[:, 0]

    return {"searchsorted": partial(draw, True), "multinomial": partial(draw, False)}


def segment_peak(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    """Composed as PyTorch Geometric composes them."""
    values, index = torch.as_tensor(data), torch.as_tensor(ids).long()
    spread = index.view(-1, *[1] * (data.ndim - 1)).expand_as(values)

    def reduce(name: str, given: Any, start: float) -> Any:
        empty = torch.full((count, *data.shape[1:]), start, dtype=given.dtype)
        return empty.scatter_reduce_(0, spread, given, name)

    def call() -> Any:
        peaks = reduce("amax", values, -torch.inf)
        if reduction == "argmax":
            rows = torch.arange(len(data), dtype=torch.int32)[:, None]
            return reduce(
                "amin", rows.where(values == peaks.index_select(0, index), len(data)), len(data)
            )
        weights = (values - peaks.index_select(0, index)).exp_()
        totals = reduce("sum", weights, 0)
        if reduction == "softmax":
            return weights.div_(totals.index_select(0, index))
        return totals.log_().add_(peaks)

    return {"scatter_reduce_": call}


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Idioms:
    table, index, source = map(torch.as_tensor, (ref, indices, updates))
    if how == "upd":
        return {"index_copy": partial(table.index_copy, 0, index, source)}
    spread = index.view(-1, *[1] * (ref.ndim - 1)).expand_as(source)
    if how == "max":
        return {"scatter_reduce": partial(table.scatter_reduce, 0, spread, source, "amax")}
    return {
        "scatter_add": partial(table.scatter_add, 0, spread, source),
        "index_add": partial(table.index_add, 0, index, source),
    }


def histogram(x: Array, bins: int) -> Idioms:
    return {"histc": partial(torch.histc, torch.as_tensor(x), bins)}
