import pytest
from support.agent_process import Node


@pytest.fixture
def node(short_tmp):
    node = Node(short_tmp)
    node.start()
    yield node
    node.end()
