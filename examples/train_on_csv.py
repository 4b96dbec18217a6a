"""Train on edges.csv (source,target) and nodes.csv (id,label,features…), and write predictions.csv.

A node whose label is empty is not trained on, and gets a prediction like any other.
"""

import pandas as pd

import gcnbench

edges, nodes = pd.read_csv("edges.csv"), pd.read_csv("nodes.csv", index_col="id")

fitted = gcnbench.fit(edges, features=nodes, labels=nodes["label"], train_share=0.7, stop="best")
print(f"Test accuracy: {fitted.test_accuracy:.1%}")
fitted.to_frame().loc[nodes.index, "prediction"].to_csv("predictions.csv")
