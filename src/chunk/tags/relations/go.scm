(call_expression function: (_) @call)
; The grammar takes a generic call with one argument for a conversion.
(type_conversion_expression type: (generic_type) @call)

(field_declaration !name type: (_) @base)
(interface_type (type_elem . (_) @base .))
