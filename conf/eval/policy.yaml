mode: policy
