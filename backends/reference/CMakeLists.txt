decant_add_plugin(reference USES passes)
