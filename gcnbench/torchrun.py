import os
import sys

USAGE = "gcnbench: start this with: torchrun [its options] -m gcnbench.torchrun [KEY=VALUE ...]"


def main(words: list[str]) -> int:
    if "GROUP_WORLD_SIZE" not in os.environ:
        print(USAGE, file=sys.stderr)
        return 2
    if os.environ["LOCAL_RANK"] != "0":
        return 0
    # Only now, since the processes that leave at once need not load torch.
    from gcnbench.distributed.torchrun.board import Board
    from gcnbench.distributed.torchrun.follower import follow
    from gcnbench.distributed.torchrun.leader import lead

    board = Board()
    return (follow if board.machine else lead)(board, words)


sys.exit(main(sys.argv[1:]))
