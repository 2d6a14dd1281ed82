"""What the generic code knows of Acme's cards. A real vendor has this directory's files in module_utils/_vendors."""

from .._hardware.kernel_patterns import Messages
from .declaration import PROCESSING_ACCELERATOR, Declaration

VENDOR = Declaration(
    name="acme",
    pci_id="ac3e",
    fact="accelerators",
    classes=(PROCESSING_ACCELERATOR,),
    excluded={},
    compute_nodes=(r"acme\d+",),
    modules=("acme",),
    messages=Messages(driver="acme", subjects=("acme",), patterns=()),
    sensors=None,  # there is no burn-in
    operations={},
)
