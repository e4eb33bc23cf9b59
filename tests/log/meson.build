fake_disk_sources = files('../support/fake_disk.c')
