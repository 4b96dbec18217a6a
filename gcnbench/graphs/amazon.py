"""`graph=amazon_computers` and `amazon_photo`: the co-purchase graphs of Shchur et al. 2018."""

from pathlib import Path
from typing import Any

import scipy.sparse as sp

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers import read_graph


def read_amazon(dataset: str, data_dir: str, weighted: bool = False, **node_data: Any) -> Dataset:
    file = Path(data_dir, "graphs", f"{dataset}.npz")
    if not file.is_file():
        raise UsageError(
            f"graph={dataset} needs {file}; set data_dir to the folder that holds "
            f"graphs/{file.name}. docs/graphs.md says how to make that file"
        )
    found = read_graph(str(file), weighted, **node_data)
    if sp.issparse(found.features):  # a third are stored, so every library takes them as dense
        found.features = sp.csr_array(found.features).toarray()
    return found
