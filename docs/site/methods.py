"""A function that a class takes as a method, as `Fit` does, is shown as one."""

import griffe


class BoundFunctions(griffe.Extension):
    def on_class(self, *, cls, **_):
        for name, member in list(cls.members.items()):
            if member.is_alias or not member.is_attribute or not isinstance(member.value, griffe.ExprAttribute):
                continue
            path = member.value.canonical_path
            if path.startswith("dcm.") and path in cls.modules_collection:
                bound = cls.modules_collection[path]
                parameters = griffe.Parameters(*list(bound.parameters)[1:])
                about = {"docstring": bound.docstring, "returns": bound.returns, "lineno": member.lineno}
                cls.set_member(name, griffe.Function(name, parameters=parameters, **about))
