"""The agent's commands. Each imports only what it needs, since a relay starts for every check."""

import argparse
import logging
import signal
import socket
from pathlib import Path

from node_agent.protocol import rpc


def _run_agent(arguments: argparse.Namespace) -> None:
    from node_agent.agent import Agent

    listener = socket.socket(fileno=arguments.fd) if arguments.fd else rpc.listen(arguments.socket)
    agent = Agent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        agent.start()
        rpc.serve(listener, agent.methods())
    except KeyboardInterrupt:
        # Not SIG_IGN, which the undo commands would inherit.
        signal.signal(signal.SIGTERM, lambda *_: None)
        agent.close()


def _relay(arguments: argparse.Namespace) -> None:
    rpc.relay(arguments.socket)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m node_agent")
    commands = parser.add_subparsers(required=True)

    agent = commands.add_parser("serve", help="serve the control API")
    where = agent.add_mutually_exclusive_group(required=True)
    where.add_argument("--socket", type=Path, help="the socket to create")
    where.add_argument("--fd", type=int, help="an inherited socket that already listens")
    agent.set_defaults(run=_run_agent)

    relay = commands.add_parser("relay", help="join standard input and output to the agent's socket")
    relay.add_argument("socket", type=Path)
    relay.set_defaults(run=_relay)

    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
