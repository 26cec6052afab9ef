"""The functions that `Fit` takes as methods are shown as such."""

import griffe


class BoundFunctions(griffe.Extension):
    def on_class(self, *, cls, **_):
        if cls.name != "Fit":
            return
        for name, member in list(cls.attributes.items()):
            if "class-attribute" in member.labels and isinstance(member.value, griffe.ExprAttribute):
                bound = cls.modules_collection[member.value.canonical_path]
                parameters = griffe.Parameters(*list(bound.parameters)[1:])
                about = {"docstring": bound.docstring, "returns": bound.returns, "lineno": member.lineno}
                cls.set_member(name, griffe.Function(name, parameters=parameters, **about))
