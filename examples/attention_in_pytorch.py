"""Train a graph-attention layer as a PyTorch module, with sdops's segment ops and dropout in it.

A node's neighbours are in its own class. Most of their features are noise, so the layer must learn
to attend to the few that are marked as reliable.
"""

from typing import Any

import torch

from sdops.torch import execute

NODES, EDGES, CLASSES, HIDDEN = 400, 8000, 4, 8
STEPS, RATE, KEEP_PROB = 100, 0.05, 0.9


class GraphAttention(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.embed = torch.nn.Linear(features, hidden, bias=False)
        self.score = torch.nn.Linear(2 * hidden, 1, bias=False)
        self.classify = torch.nn.Linear(hidden, classes)

    def forward(self, features: Any, senders: Any, receivers: Any) -> Any:
        hidden, nodes = self.embed(features), len(features)
        sent, own = execute("gather", hidden, senders), execute("gather", hidden, receivers)
        scores = torch.nn.functional.leaky_relu(self.score(torch.cat([sent, own], 1)), 0.2)
        attention = execute("unsorted_segment_softmax", scores, receivers, nodes)
        attention = execute("dropout", attention, keep_prob=KEEP_PROB, training=self.training)
        received = execute("unsorted_segment_sum", attention * sent, receivers, nodes)
        return self.classify(torch.nn.functional.elu(received))


def train() -> tuple[list[float], float]:
    """The loss at each step, and the accuracy on the nodes whose labels were hidden."""
    torch.manual_seed(0)
    labels, labelled = torch.arange(NODES) % CLASSES, torch.rand(NODES) < 0.5
    is_reliable = torch.rand(NODES, 1) < 0.25
    shown = torch.eye(CLASSES)[labels].where(is_reliable, torch.randn(NODES, CLASSES))
    receivers = torch.randint(NODES, (EDGES,))
    senders = CLASSES * torch.randint(NODES // CLASSES, (EDGES,)) + labels[receivers]
    graph = torch.cat([shown, is_reliable], 1), senders, receivers
    model = GraphAttention(CLASSES + 1, HIDDEN, CLASSES)
    optimizer, losses = torch.optim.Adam(model.parameters(), RATE), []
    for _ in range(STEPS):
        loss = torch.nn.functional.cross_entropy(model(*graph)[labelled], labels[labelled])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    is_right = model.eval()(*graph).argmax(1) == labels
    return losses, is_right[~labelled].float().mean().item()


def main() -> None:
    losses, accuracy = train()
    print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}; {accuracy:.1%} of hidden labels are right")


if __name__ == "__main__":
    main()
