"""What a Rust file declares, for eval cases."""

from editgate.languages.shapes import Shape


class RustShape(Shape):
    grammar = "rust"
    functions = ("function_item", "function_signature_item")
    types = ("struct_item", "enum_item", "trait_item", "type_item")
    values = ("field_declaration", "enum_variant", "const_item", "static_item")
    strings = ("string_literal", "raw_string_literal")
    compiled = True
    stub = "todo!()"
