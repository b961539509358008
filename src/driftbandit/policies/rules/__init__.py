"""The rules that engineers write in place of a bandit, for comparison with what you have."""

POLICIES = {
    "ewma": "ewma:Ewma",
    "failover": "failover:Failover",
    "breaker": "breaker:Breaker",
    "d-normal-thompson": "normal_thompson:DiscountedNormalThompson",
    "batch-thompson": "batch_thompson:BatchThompson",
}
