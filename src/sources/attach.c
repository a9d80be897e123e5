#include "sources/attach.h"
void opg_sources_attach(void)
{
}
