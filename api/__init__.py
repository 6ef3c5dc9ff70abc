"""turnlog"""
