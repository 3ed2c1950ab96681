import os

import openai
import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows locks a model that is in use")


def test_a_server_says_so_once_and_then_loads_the_new_file(serve, scripted):
    served = serve(scripted("Hello"))
    scripted("Goodbye")
    with pytest.raises(openai.InternalServerError, match=r"scripted\.gguf was changed"):
        served.chat()
    assert served.chat().choices[0].message.content == "Goodbye"
