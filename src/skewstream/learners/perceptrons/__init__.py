"""The cost-sensitive perceptrons of Ghazikhani, Monsefi & Sadoghi Yazdi."""
