// conda-forge's servers were configured against a C library that had this header. glibc has since
// merged it into locale.h. This folder is searched last, so a real xlocale.h wins.
#include <locale.h>
