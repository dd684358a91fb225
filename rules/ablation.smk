# The ablation stage.
