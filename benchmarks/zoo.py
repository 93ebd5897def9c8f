"""cca-zoo's models. Its release 4.0 imports a private name that scikit-learn 1.10 lacks."""

from importlib import import_module

from sklearn.utils import _array_api

vars(_array_api).setdefault("device", _array_api.array_device)

RidgeCCA = import_module("cca_zoo.linear").RidgeCCA
IPLSCCA = import_module("cca_zoo.sparse").IPLSCCA
PMDCCA = import_module("cca_zoo.sparse").PMDCCA
