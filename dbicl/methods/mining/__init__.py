"""The exact miner of frequent column orders: IndexSpan, spread over row partitions and prefixes."""
