(call_expression function: (_) @call)
(new_expression constructor: (_) @call)
(class_heritage (_) @base)
