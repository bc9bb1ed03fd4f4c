(method_invocation name: (_) @call)
(object_creation_expression type: (_) @call)

(object_creation_expression type: (_) @base (class_body))
(superclass (_) @base)
(super_interfaces (type_list (_) @base))
(extends_interfaces (type_list (_) @base))
