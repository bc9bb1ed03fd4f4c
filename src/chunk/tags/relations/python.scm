(call function: (_) @call)
(class_definition superclasses: (argument_list [(identifier) @base (attribute) @base (subscript value: (_) @base)]))
