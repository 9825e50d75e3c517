"""The references follow the papers, in the forms that Deeplearning4j's updaters document."""

import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X


def sgd(g, learning_rate):
    return [learning_rate * g]


def nesterov(g, v, learning_rate, momentum=0.9):
    new = momentum * v - learning_rate * g
    return momentum * v - (1 + momentum) * new, new


def ada_grad(g, total, learning_rate, epsilon=1e-6):
    return learning_rate * g / (np.sqrt(total + g**2) + epsilon), total + g**2


def rms_prop(g, mean, learning_rate, decay=0.95, epsilon=1e-8):
    mean = decay * mean + (1 - decay) * g**2
    return learning_rate * g / (np.sqrt(mean) + epsilon), mean


def ada_delta(g, mean, of_updates, rho=0.95, epsilon=1e-6):
    mean = rho * mean + (1 - rho) * g**2
    update = g * np.sqrt((of_updates + epsilon) / (mean + epsilon))
    return update, mean, rho * of_updates + (1 - rho) * update**2


def ams_grad(g, v, m, top, learning_rate, beta1=0.9, beta2=0.999, epsilon=1e-8, iteration=0):
    v, m, t = beta2 * v + (1 - beta2) * g**2, beta1 * m + (1 - beta1) * g, iteration + 1
    top, rate = np.maximum(top, v), learning_rate * np.sqrt(1 - beta2**t) / (1 - beta1**t)
    return rate * m / (np.sqrt(top) + epsilon), v, m, top


def adam(g, v, m, *settings, **named):
    return ams_grad(g, v, m, -np.inf, *settings, **named)[:3]


def nadam(g, v, m, learning_rate, beta1=0.9, beta2=0.999, epsilon=1e-8, iteration=0):
    _, v, m = adam(g, v, m, 1, beta1, beta2)
    ahead = (beta1 * m + (1 - beta1) * g) / (1 - beta1 ** (iteration + 1))
    return learning_rate * ahead / (np.sqrt(v) + epsilon), v, m


def ada_max(g, u, m, learning_rate, beta1=0.9, beta2=0.999, epsilon=None, iteration=0):
    u, m = np.maximum(beta2 * u, abs(g)), beta1 * m + (1 - beta1) * g
    return learning_rate / (1 - beta1 ** (iteration + 1)) * m / u, u, m


def updater_case(name, formula, states, settings, least=1):
    """`settings` are values for all of them, of which a call must give the first `least`."""
    counted = {"iteration": 7} if len(settings) == 4 else {}

    def reference(*inputs, **named):
        wide = [np.asarray(x, np.float64) for x in inputs]
        return [np.asarray(y).astype(inputs[0].dtype) for y in formula(*wide, **named)]

    def samples(make):
        for shape, given in (((2, 3), settings[:least]), ((0,), settings[:least])):
            yield Call(
                make(*shape), *(make(*shape, low=0.1) for _ in range(states)), *given, **counted
            )
        arrays = make(4), *(make(4, low=0.1) for _ in range(states))
        yield Call(*arrays, *map(np.array, settings), **counted)

    arrays = [X, *[abs(X)] * states]
    errors = [(Call(*arrays, [0.1, 0.2], **counted), "must be a scalar")]
    if states:
        errors.append((Call(*arrays[:-1], X[0], *settings, **counted), "the shapes of grad and"))
    by_number = Call(*arrays, t_args=settings, i_args=[*counted.values()])
    numbered = [(by_number, Call(*arrays, *settings, **counted))]
    if counted:
        errors.append((Call(*arrays, *settings), "missing input 'iteration'"))
        numbered.append((Call(*arrays, t_args=settings), Call(*arrays, *settings, iteration=0)))
    dtypes = ("float16", "float32", "float64")
    return Case(name, reference, samples, errors, numbered, dtypes, tolerance=4)


ADAM = [0.01, 0.8, 0.9, 0.001]
CASES = [
    updater_case("sgd_updater", sgd, 0, [0.1]),
    updater_case("apply_sgd", lambda x, g, rate: [x - rate * g], 1, [0.1]),
    updater_case("nesterovs_updater", nesterov, 1, [0.1, 0.5]),
    updater_case("ada_grad_updater", ada_grad, 1, [0.1, 0.01]),
    updater_case("rms_prop_updater", rms_prop, 1, [0.1, 0.5, 0.01]),
    updater_case("ada_delta_updater", ada_delta, 2, [0.5, 0.01], least=0),
    updater_case("adam_updater", adam, 2, ADAM),
    updater_case("ams_grad_updater", ams_grad, 3, ADAM),
    updater_case("nadam_updater", nadam, 2, ADAM),
    updater_case("ada_max_updater", ada_max, 2, ADAM),
]
