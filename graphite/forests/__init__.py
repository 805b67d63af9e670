"""One honest-tree engine, under a causal forest and a causal survival forest."""
